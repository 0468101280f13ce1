//! Text with `{placeholders}`, as in paths and strings to sign.

#[derive(Clone, Debug, PartialEq)]
pub enum Piece<T> {
    Text(String),
    Slot(T),
}

/// Splits `template` at its placeholders, each of which `slot` interprets.
pub fn parse<T>(template: &str, slot: impl Fn(&str) -> Result<T, String>) -> Result<Vec<Piece<T>>, String> {
    let mut pieces = Vec::new();
    let mut rest = template;
    loop {
        let (text, opened) = rest.split_once('{').map_or((rest, None), |(a, b)| (a, Some(b)));
        if text.contains('}') {
            return Err("a `}` has no `{`".into());
        }
        if !text.is_empty() {
            pieces.push(Piece::Text(text.into()));
        }
        let Some(opened) = opened else {
            return Ok(pieces);
        };
        let (name, after) = opened.split_once('}').filter(|(name, _)| !name.contains('{')).ok_or("a `{` has no `}`")?;
        if name.trim().is_empty() {
            return Err("a placeholder has no name".into());
        }
        pieces.push(Piece::Slot(slot(name.trim())?));
        rest = after;
    }
}
