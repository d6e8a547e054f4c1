"""Which remedy suits which rejection. Imported only once there is one."""
