"""How each deployer sends an object, what it does after a rejection, and the safe remedies."""
