"""The rules that plan a plain request with no model, and divide any request into steps."""
