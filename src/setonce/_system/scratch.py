"""Recognise a temporary folder that is full or read-only, which is no fault of the inputs."""

import errno


def lacks_room(error: OSError) -> bool:
    # Python tries each temporary folder in turn, and has no other sign for finding none.
    found_none = str(error.strerror).startswith("No usable temporary directory")
    return found_none or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def no_room(error: OSError) -> str:
    return f"cannot write a file: {error.strerror}; free space, or set TMPDIR to another folder"
