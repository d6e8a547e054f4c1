"""A small imitation of a cloud SQL API, kept in one SQLite file.

Like the real ones, it does not store quite what it is sent, and does not say so.
"""

import hashlib
import json
import os
import sqlite3


class Backend:
    def __init__(self, file):
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS users "
            "(uid TEXT PRIMARY KEY, namespace TEXT, settings TEXT, salt BLOB, password BLOB)"
        )

    def create(self, uid, namespace, settings, database_version):
        stored = {"host": "%", **settings, "username": settings["username"].lower()}
        if database_version.startswith("POSTGRES"):
            del stored["host"]
        self._db.execute(
            "REPLACE INTO users VALUES (?, ?, ?, ?, NULL)",
            (uid, namespace, json.dumps(stored), os.urandom(16)),
        )
        return stored

    def get(self, uid):
        row = self._db.execute("SELECT settings FROM users WHERE uid = ?", (uid,)).fetchone()
        return row and json.loads(row[0])

    def users_in(self, namespace):
        rows = self._db.execute("SELECT uid, settings FROM users WHERE namespace = ?", (namespace,))
        return {uid: json.loads(settings) for uid, settings in rows}

    def set_connection_limit(self, uid, limit):
        settings = json.dumps({**self.get(uid), "connectionLimit": limit})
        self._db.execute("UPDATE users SET settings = ? WHERE uid = ?", (settings, uid))

    def set_password(self, uid, password):
        hashed = self._hash(uid, password)
        self._db.execute("UPDATE users SET password = ? WHERE uid = ?", (hashed, uid))

    def accepts_password(self, uid, password):
        query = "SELECT 1 FROM users WHERE uid = ? AND password = ?"
        return bool(self._db.execute(query, (uid, self._hash(uid, password))).fetchone())

    def delete(self, uid):
        self._db.execute("DELETE FROM users WHERE uid = ?", (uid,))

    def _hash(self, uid, password):
        (salt,) = self._db.execute("SELECT salt FROM users WHERE uid = ?", (uid,)).fetchone()
        return hashlib.pbkdf2_hmac("sha256", password, salt, 4096)
