from agenthome.cli.main import main

main()
