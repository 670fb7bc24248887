openapi: 3.0.2
info: {title: Pager, version: "2"}
security: [{api_key: []}]
components:
  securitySchemes:
    api_key: {type: apiKey, in: header, name: "Authorization: Bearer"}
paths:
  "/pages ":
    get:
      operationId: listPages
      parameters:
        - {name: Accept, in: header, required: true, schema: {type: string, default: "application/vnd.pager+json;version=2"}}
        - {name: Content-Type, in: header, required: true, schema: {type: string, enum: [application/json]}}
        - {name: "states[]", in: query, explode: false, schema: {type: string, enum: [open, closed]}}
        - {name: team, in: query, required: "true", schema: {type: string}}
        - {name: "kinds[]", in: query, required: true, schema: {type: integer, default: 1}}
      responses:
        "200": {description: The pages., content: {application/json: {schema: {type: object}}}}
