from samv_cli.app import main

main()
