"""Recognise a temporary folder that is full or read-only, which the inputs did not cause."""

import errno


def lacks_room(error: OSError) -> bool:
    # If Python finds no usable temporary folder, only this message says so.
    found_none = str(error.strerror).startswith("No usable temporary directory")
    return found_none or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def no_room(error: OSError) -> str:
    return f"cannot write a file: {error.strerror}; free space, or set TMPDIR to another folder"
