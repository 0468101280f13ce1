//! Screens text from standard input with the default rules. Each line in and out is one JSON
//! string. `scripts/accuracy` measures through this.

use std::error::Error;
use std::io;

use serde_json::{Value, json};
use sluice_screen::{Context, Detectors, Occasion, Parts, Rules, Screen, Sealer};

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context {
        sealer: &Sealer::new(&[0; 32]),
        detectors: &Detectors::default(),
        secrets: &[],
        tenant: "",
        sees_personal: false,
        nonce: [0; 8],
        result_chars: usize::MAX,
        page_items: usize::MAX,
    };
    let parts = Parts { untrusted: false, ..Parts::default() };
    let rules = Rules { parts, ..Rules::default() };
    for line in io::stdin().lines() {
        let text: String = serde_json::from_str(&line?)?;
        let result = json!({ "content": [{ "type": "text", "text": text }] }).to_string();
        let screened = Screen::new(context).tool_result(&rules, &result, Occasion::Read)?;
        let reply: Value = serde_json::from_str(screened.json())?;
        println!("{}", reply.pointer("/content/0/text").ok_or("no text")?);
    }
    Ok(())
}
