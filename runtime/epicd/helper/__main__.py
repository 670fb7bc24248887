from epicd.helper.main import main

main()
