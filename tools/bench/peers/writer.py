# A direct writer without validation: lock, read, set `liveness`, fsync and rename.
import fcntl, json, os, sys, tempfile
from datetime import datetime, timezone


def write_presence(path):
    with open(path + ".lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with open(path, encoding="utf-8") as file:
            presence = json.load(file)
        presence["liveness"] = datetime.now(timezone.utc).isoformat()
        with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False) as temporary:
            json.dump(presence, temporary)
            temporary.flush()
            os.fsync(temporary.fileno())
        os.replace(temporary.name, path)


if __name__ == "__main__":
    write_presence(sys.argv[1])
