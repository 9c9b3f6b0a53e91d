// An OpenID provider on a free loopback port. It prints its URL, and stops when its input closes.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(issuer, {
  jwks: { keys: [key] },
  cookies: { keys: ["only for this test"] },
  clients: [
    {
      client_id: "desk-app",
      application_type: "native",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: ["http://127.0.0.1/callback"],
    },
  ],
  features: {
    devInteractions: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: () => ({
        audience: "https://hub.example.com/mcp",
        scope: "capability:discover capability:read capability:invoke",
        accessTokenFormat: "jwt",
      }),
    },
  },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: () => ({ groups: ["Support Desk"], org_id: "north" }),
});
server.on("request", provider.callback());

console.log(`Serving ${issuer}`);
process.stdin.on("end", () => process.exit()).resume();
