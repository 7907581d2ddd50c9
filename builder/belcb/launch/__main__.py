from belcb.launch import main

main()
