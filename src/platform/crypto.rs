//! Public-key signatures, by the runtime's WebCrypto.

use js_sys::{Array, JSON, Promise, Uint8Array};
use sluice_core::jwt::Jwt;
use wasm_bindgen::prelude::{JsValue, wasm_bindgen};
use worker::wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = ["crypto", "subtle"], js_name = importKey)]
    fn import_key(
        format: &str,
        key: &JsValue,
        algorithm: &JsValue,
        extractable: bool,
        usages: &Array,
    ) -> Result<Promise, JsValue>;
    #[wasm_bindgen(catch, js_namespace = ["crypto", "subtle"])]
    fn verify(algorithm: &JsValue, key: &JsValue, signature: Uint8Array, data: Uint8Array) -> Result<Promise, JsValue>;
}

/// Whether the key in `jwk` signed `jwt`. A key that the runtime will not take signed nothing.
pub async fn signed_by(jwk: &str, jwt: &Jwt<'_>) -> bool {
    let verified = async {
        let algorithm = JSON::parse(&jwt.algorithm.parameters().to_string())?;
        let key = import_key("jwk", &JSON::parse(jwk)?, &algorithm, false, &Array::of1(&"verify".into()))?;
        let key = JsFuture::from(key).await?;
        JsFuture::from(verify(&algorithm, &key, jwt.signature.as_slice().into(), jwt.signed.as_bytes().into())?).await
    };
    verified.await.is_ok_and(|verified| verified == JsValue::TRUE)
}
