"""Peak memory of a whole job as its one video grows. Runs on Linux.

python benchmarks/memory.py [STUDY...]
"""

import os
import subprocess
import sys
import tempfile

# The meta model takes few columns, so that its table, which must grow, stays small.
JOBS = {
    "segment_quality": "data.size=[256,512] meta=linear cell_states=0 history=1",
    "feedback": "data.size=[256,336] trainer.frame_step=50 trials=40",
}
SHORT = "debug=smoke limit.frames=null limit.videos=1 logger=none"


def peak_megabytes(study: str, frames: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        overrides = f"experiment={study} {JOBS[study]} {SHORT} data.frames={frames}"
        command = [sys.executable, "-m", "vidoubt", *overrides.split()]
        job = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("The job failed.")
    return usage.ru_maxrss / 1024


if __name__ == "__main__":
    for study in sys.argv[1:] or JOBS:
        short, long = (peak_megabytes(study, frames) for frames in (50, 500))
        print(f"{study}: {short:.0f} MB at 50 frames, {long:.0f} MB at 500 ({long / short:.2f}x)")
