"""The media type shared by the widget tool and the programs that draw widgets."""

WIDGET = "application/x.widget+json"  # `{type, title, columns, rows}`
