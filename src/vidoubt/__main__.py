from vidoubt.cli.main import main

main()
