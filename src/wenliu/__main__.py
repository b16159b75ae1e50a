from wenliu.cli import main

main()
