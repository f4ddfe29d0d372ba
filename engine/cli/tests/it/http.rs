//! HTTP/1.1 messages, as they are on the wire.

use std::io::BufRead;

#[derive(Debug, Default)]
pub struct Message {
    /// The words of its first line.
    pub line: Vec<String>,
    pub headers: Fields,
    pub body: String,
    pub trailers: Fields,
}

/// Names, in lower case, and values.
pub type Fields = Vec<(String, String)>;

fn line(from: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    from.read_line(&mut line).ok()?;
    line.strip_suffix("\r\n").map(String::from)
}

fn fields(from: &mut impl BufRead) -> Option<Fields> {
    let mut fields = Vec::new();
    while let Some((name, value)) = line(from)?.split_once(':') {
        fields.push((name.to_lowercase(), value.trim().into()));
    }
    Some(fields)
}

fn text(from: &mut impl BufRead, len: usize) -> Option<String> {
    let mut bytes = vec![0; len];
    from.read_exact(&mut bytes).ok()?;
    String::from_utf8(bytes).ok()
}

impl Message {
    /// The next one, unless it is cut short.
    pub fn read(from: &mut impl BufRead) -> Option<Self> {
        let mut message = Self {
            line: line(from)?.split(' ').map(String::from).collect(),
            headers: fields(from)?,
            ..Self::default()
        };
        if message.header("transfer-encoding") != Some("chunked") {
            message.body = text(
                from,
                message
                    .header("content-length")
                    .unwrap_or("0")
                    .parse()
                    .ok()?,
            )?;
            return Some(message);
        }
        while let len @ 1.. = usize::from_str_radix(&line(from)?, 16).ok()? {
            message.body += &text(from, len)?;
            line(from)?;
        }
        message.trailers = fields(from)?;
        Some(message)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find_map(|(its, value)| (its == name).then_some(&**value))
    }
}

/// Fields as lines.
pub fn lines<'a>(fields: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    fields
        .into_iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect()
}
