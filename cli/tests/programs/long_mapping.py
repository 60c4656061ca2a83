"""usage: long_mapping.py PROGRAM

A PMI 1.1 launcher of three ranks. Its mapping puts ranks 1 and 2 on a second host, and lists the thousands of
uneven hosts of a larger allocation too, far past its own `vallen_max`, as Slurm does.
"""

import os
import socket
import subprocess
import sys
import threading

SIZE = 3
blocks = "".join(f",({host},1,{1 + host % 2})" for host in range(5000))
values = {"PMI_process_mapping": f"(vector{blocks})"}
barrier = threading.Barrier(SIZE)
FIXED = {
    "init": "response_to_init pmi_version=1 pmi_subversion=1",
    "get_maxes": "maxes kvsname_max=256 keylen_max=64 vallen_max=1024",
    "get_appnum": "appnum appnum=-1",
    "get_my_kvsname": "my_kvsname kvsname=job",
    "put": "put_result",
    "barrier_in": "barrier_out",
    "finalize": "finalize_ack",
}


def serve(rank):
    for line in rank.makefile():
        request = dict(word.split("=", 1) for word in line.split())
        command, key = request["cmd"], request.get("key")
        if command == "put":
            values[key] = request["value"]
        if command == "barrier_in":
            barrier.wait()
        if command == "get":
            reply = f"get_result rc=0 value={values[key]}" if key in values else "get_result rc=1"
        else:
            reply = f"{FIXED[command]} rc=0"
        rank.sendall(f"cmd={reply}\n".encode())


def start(rank):
    ours, theirs = socket.socketpair()
    threading.Thread(target=serve, args=[ours], daemon=True).start()
    variables = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(SIZE)}
    with theirs:
        return subprocess.Popen(sys.argv[1:], env=os.environ | variables, pass_fds=[theirs.fileno()])


ranks = [start(rank) for rank in range(SIZE)]
sys.exit(any(rank.wait() for rank in ranks))
