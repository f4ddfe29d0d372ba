//! A table of plain text, for Markdown or for a terminal.

use super::figures::{plain, text};

/// A titled table. Its fields are plain text, and are escaped when it is written.
pub struct Table {
    /// What it shows.
    pub title: &'static str,
    /// The names of its columns.
    pub header: Vec<String>,
    /// Its rows.
    pub rows: Vec<Vec<String>>,
}

/// A table's row, from anything that can be displayed.
macro_rules! row {
    ($($field:expr),+ $(,)?) => { vec![$($field.to_string()),+] };
}
pub(crate) use row;

impl Table {
    /// A table with these columns and rows.
    pub fn new(
        title: &'static str,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            title,
            header: header.iter().map(|&name| name.into()).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Each row as a line of Markdown.
    pub fn markdown_rows(&self) -> impl Iterator<Item = String> {
        self.rows
            .iter()
            .map(|row| format!("| {} |", escaped(row).join(" | ")))
    }

    /// The table in Markdown. No space follows the header's first bar, which tells it from a row
    /// of figures.
    pub fn markdown(&self) -> String {
        let head = format!(
            "|{}|\n|{}\n",
            escaped(&self.header).join("|"),
            "---|".repeat(self.header.len())
        );
        self.markdown_rows()
            .fold(head, |table, row| table + &row + "\n")
    }

    /// The table in aligned columns.
    pub fn aligned(&self) -> String {
        let lines = || std::iter::once(&self.header).chain(&self.rows);
        let width = |column: usize| {
            lines()
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        lines().fold(String::new(), |table, line| {
            let fields: Vec<String> = line
                .iter()
                .zip(&widths)
                .map(|(field, &width)| format!("{:width$}", plain(field)))
                .collect();
            table + fields.join("  ").trim_end() + "\n"
        })
    }
}

fn escaped(fields: &[String]) -> Vec<String> {
    fields.iter().map(|field| text(field)).collect()
}
