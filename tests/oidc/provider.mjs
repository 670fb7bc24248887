// npm's oidc-provider over TLS on loopback, with a login page that asks only for a name.
// The file of people is read at each request. A person's `forge` spoils the ID token, as a broken provider might.

import { generateKeyPairSync, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";

const [library, folder, port, redirect] = process.argv.slice(2);
const { Provider } = await import(join(library, "lib/index.js"));
const read = (name) => readFileSync(join(folder, name));
const person = (name) => JSON.parse(read("people.json"))[name];
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const key = newKey();

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [
    { client_id: "epicd", client_secret: "a s3cret+with/odd:signs%", redirect_uris: [redirect] },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris: [redirect] },
  ],
  jwks: { keys: [key.export({ format: "jwk" })] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...person(sub), sub }) }),
  renderError: (context, error) => void (context.body = error), // the default page loads a font from elsewhere
});

async function logIn(context) {
  const { params } = await provider.interactionDetails(context.req, context.res);
  const accountId = context.query.name;
  if (accountId === undefined) {
    context.type = "html";
    context.body = `<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
      <form><label>Name <input name="name"></label><button>Continue</button></form>`;
    return;
  }
  let result = { error: "access_denied", error_description: "there is no such person" };
  if (person(accountId)) {
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    result = { login: { accountId }, consent: { grantId: await grant.save() } };
  }
  context.redirect(await provider.interactionResult(context.req, context.res, result));
}

function forged(token) {
  const [head, claims] = token.split(".", 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const { forge } = person(claims.sub);
  if (!forge) return token;
  const parts = [{ ...head, ...forge.head }, { ...claims, ...forge.claims }];
  const text = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  const signature = sign("sha256", Buffer.from(text), forge.key ? newKey() : key).toString("base64url");
  return `${text}.${forge.head?.alg === "none" ? "" : signature}`;
}

provider.use(async (context, next) => {
  if (context.path.startsWith("/interaction/")) return logIn(context);
  await next();
  if (context.body?.id_token) context.body.id_token = forged(context.body.id_token);
});

createServer({ cert: read("cert.pem"), key: read("key.pem") }, provider.callback()).listen(port, "127.0.0.1");
