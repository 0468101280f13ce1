//! Server-sent events, read from chunks that may split anywhere.

/// Turns a byte stream into the data of its events, in time linear in the stream.
#[derive(Default)]
pub struct Reader {
    line: Vec<u8>,
    data: Vec<u8>,
    /// The last chunk ended in a carriage return, whose line feed may open the next.
    after_return: bool,
    started: bool,
    /// The last `id`, from which the stream can be resumed.
    pub last_id: Option<String>,
    /// The last `retry`: how many milliseconds to wait before resuming.
    pub retry: Option<u64>,
}

impl Reader {
    /// The data of each event that `chunk` completes. Events with no data are skipped.
    pub fn push(&mut self, mut chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        while !chunk.is_empty() {
            if std::mem::take(&mut self.after_return) {
                chunk = chunk.strip_prefix(b"\n").unwrap_or(chunk);
            }
            let (text, rest) = chunk.split_at(memchr::memchr2(b'\r', b'\n', chunk).unwrap_or(chunk.len()));
            self.line.extend_from_slice(text);
            let Some((end, rest)) = rest.split_first() else { break };
            self.after_return = *end == b'\r';
            events.extend(self.end_line());
            chunk = rest;
        }
        events
    }

    /// Drops what a closed stream left unfinished, and keeps its place.
    pub fn restart(&mut self) {
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::default() };
    }

    /// Whether the event that is not complete yet opens like a JSON-RPC result.
    pub fn holds_result(&self) -> bool {
        let opening: Vec<u8> = self.data.iter().chain(&self.line).take(128).copied().collect();
        let has = |member: &str| memchr::memmem::find(&opening, member.as_bytes()).is_some();
        has("\"result\"") && !has("\"params\"")
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let whole = std::mem::take(&mut self.line);
        let first = !std::mem::replace(&mut self.started, true);
        let line = whole.strip_prefix("\u{feff}".as_bytes()).filter(|_| first).unwrap_or(&whole);
        if line.is_empty() {
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.trim_ascii().is_empty());
        }
        let field = |name: &[u8]| std::str::from_utf8(line.strip_prefix(name)?).ok().map(str::trim);
        self.last_id = field(b"id:").map(str::to_owned).or(self.last_id.take());
        self.retry = field(b"retry:").and_then(|millis| millis.parse().ok()).or(self.retry);
        let value = line.strip_prefix(b"data:")?;
        if !self.data.is_empty() {
            self.data.push(b'\n');
        }
        self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
        None
    }
}

/// One JSON message as an event. JSON has line breaks only between tokens, so they can go.
pub fn frame(message: &str) -> String {
    format!("event: message\ndata: {}\n\n", message.replace(['\r', '\n'], " "))
}

#[cfg(test)]
mod tests {
    use super::Reader;

    #[test]
    fn events_read_the_same_wherever_the_chunks_split() {
        let stream = "\u{feff}data: 中\r\n\r\nid: 1\ndata:\n\n: comment\rdata: a\rdata: b\r\rdata: cut off".as_bytes();
        for size in 1..=stream.len() {
            let mut reader = Reader::default();
            let events: Vec<_> = stream.chunks(size).flat_map(|chunk| reader.push(chunk)).collect();
            assert_eq!(events, ["中".as_bytes(), b"a\nb"], "chunks of {size}");
        }
    }
}
