//! Turns a module in the text format on standard input into a binary on standard output.

use std::io::{self, Write};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let binary = wat::parse_str(io::read_to_string(io::stdin())?)?;
    Ok(io::stdout().write_all(&binary)?)
}
