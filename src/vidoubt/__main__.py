from vidoubt.runs.cli import main

main()
