// An identity provider whose keys and tokens a test controls.

import { randomUUID } from "node:crypto";
import { type CryptoKey, exportJWK, generateKeyPair, SignJWT } from "jose";
import { type Json, type Loopback, listen, sendJson } from "./http.ts";

export const AUDIENCE = "https://sluice.example.com/mcp";

export interface SigningKey {
  alg: string;
  privateKey: CryptoKey | Uint8Array;
  jwk: Json;
}

export interface Issuer extends Loopback {
  /** What it publishes. The first signs by default. */
  keys: SigningKey[];
  /** What each path answers with; any other is a 404. */
  documents: Record<string, () => Json>;
  /** The path of every request so far. */
  requests: string[];
  /** A token that is valid for ten minutes, for a new subject. An undefined claim is left out. */
  sign(claims?: Json, options?: { key?: SigningKey; header?: Json }): Promise<string>;
}

export async function signingKey(alg = "ES256"): Promise<SigningKey> {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { alg, privateKey, jwk: { ...(await exportJWK(publicKey)), kid: randomUUID(), use: "sig" } };
}

/** Starts an issuer that stops when the enclosing test or file ends. It serves Cloudflare Access's path too. */
export async function startIssuer(alg?: string): Promise<Issuer> {
  const server = await listen(({ url = "" }, response) => {
    issuer.requests.push(url);
    const document = issuer.documents[url];
    sendJson(response, document ? 200 : 404, document?.() ?? {});
  });
  const keySet = () => ({ keys: issuer.keys.map((key) => key.jwk) });
  const issuer: Issuer = {
    ...server,
    keys: [await signingKey(alg)],
    requests: [],
    documents: {
      "/.well-known/openid-configuration": () => ({ issuer: server.url, jwks_uri: `${server.url}/keys` }),
      "/keys": keySet,
      "/cdn-cgi/access/certs": keySet,
    },
    sign(claims, { key = issuer.keys[0] as SigningKey, header } = {}) {
      return new SignJWT({ iss: server.url, aud: AUDIENCE, sub: randomUUID(), exp: secondsFromNow(600), ...claims })
        .setProtectedHeader({ alg: key.alg, kid: key.jwk.kid, ...header })
        .sign(key.privateKey);
    },
  };
  return issuer;
}

export function secondsFromNow(seconds: number): number {
  return Math.floor(Date.now() / 1000) + seconds;
}
