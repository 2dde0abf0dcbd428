from sortbench.cli import main

main()
