from capgate_cli.main import main

main(prog_name="capgate")
