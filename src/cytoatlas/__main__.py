"""``python -m cytoatlas``."""

from cytoatlas.cli.app import main

if __name__ == "__main__":
    main()
