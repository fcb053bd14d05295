from dimspot.cli import main

main()
