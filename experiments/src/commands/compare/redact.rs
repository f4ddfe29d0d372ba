//! Keeping this machine's paths out of a record.

use std::path::Path;

use crate::record::name_of;

/// A command with each absolute path in it cut to its last part, since a record is published.
pub fn without_paths(command: &str) -> String {
    // A quoted path may hold spaces, which elsewhere end one.
    let mut command = command.to_owned();
    for word in shlex::split(&command).unwrap_or_default() {
        if word.starts_with('/') && word.contains(' ') && Path::new(&word).exists() {
            command = command.replace(&word, &cut(&word));
        }
    }
    command
        .replace("file://", "file:")
        .split_inclusive(|c: char| c.is_whitespace() || "=:,;'\"()<>@|&".contains(c))
        .map(cut)
        .collect()
}

fn cut(part: &str) -> String {
    match part.find('/') {
        // As in `/a/b` and `-I/a/b`. What follows `https:` is no path, and `/dev/null` no secret.
        Some(at)
            if !part.starts_with("//")
                && !part.starts_with("/dev/")
                && (at == 0 || part.starts_with('-'))
                && part[at + 1..].contains('/') =>
        {
            format!("{}…/{}", &part[..at], name_of(Path::new(&part[at..])))
        }
        _ => part.to_owned(),
    }
}
