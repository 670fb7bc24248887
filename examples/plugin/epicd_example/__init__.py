"""One epicd plug-in of each kind. docs/how-to/plugins.md shows the YAML that names them."""
