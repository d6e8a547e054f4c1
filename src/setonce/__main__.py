from setonce._cli.main import main

main()
