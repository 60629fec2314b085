from cattree.cli import main

main()
