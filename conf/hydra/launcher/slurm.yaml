# submitit's launcher, set to queue a job again when its time is up. Training then resumes.
defaults:
  - submitit_slurm

timeout_min: 240
max_num_timeout: 30
cpus_per_task: 8
mem_gb: 32
