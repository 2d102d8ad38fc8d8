from skillopt.cli.app import main

main()
