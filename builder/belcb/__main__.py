from belcb.cli import main

main()
