"""Peak memory of a whole job as its one video grows. Runs on Linux.

python benchmarks/memory.py
"""

import os
import subprocess
import sys
import tempfile

# The meta model takes few columns, so that its table, which must grow, stays small.
JOB = (
    "debug=smoke limit.frames=null data.size=[256,512] meta=linear logger=none "
    "data.videos.train=1 data.videos.validation=1 data.videos.held_out=1 cell_states=0 history=1"
)


def peak_megabytes(frames: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "vidoubt", *JOB.split(), f"data.frames={frames}"]
        job = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("The job failed.")
    return usage.ru_maxrss / 1024


if __name__ == "__main__":
    short, long = (peak_megabytes(frames) for frames in (50, 500))
    print(f"50 frames: {short:.0f} MB; 500 frames: {long:.0f} MB ({long / short:.2f}x)")
