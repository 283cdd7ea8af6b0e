"""Tables as people save them: headers, numbers, orientation and ids."""
