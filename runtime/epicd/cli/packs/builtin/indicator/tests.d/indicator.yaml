# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: PlaybookTest
name: indicator
agent: indicator
cases:
$cases
  - name: other text is sent nowhere
    input: the payroll file
    never: ["*"]
