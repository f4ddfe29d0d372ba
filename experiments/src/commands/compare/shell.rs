//! Whether commands need a shell. One that no command needs would only add its start to each time.

use anyhow::Result;

use crate::measure::DEFAULT_LIMIT;
use crate::measure::process::Job;
use crate::measure::script::Session;
use crate::project::on_path;
use crate::rule::stats::median;

/// Whether a shell would do more with a command than split it into words and start a program.
pub fn has_syntax(command: &str) -> bool {
    let mut quote = None;
    let special = command.chars().any(|c| match (quote, c) {
        (None, '\'' | '"') => quote.replace(c).is_some(),
        (Some(open), _) if c == open => quote.take().is_none(),
        (None, _) => "|&;<>()$`\\*?[#~!\n".contains(c),
        (Some('"'), _) => "$`\\".contains(c),
        (Some(_), _) => false,
    });
    let assigns = (command.split_whitespace().next()).is_some_and(|word| word.contains('='));
    special || assigns
}

/// The program that a command starts with, if it is to be found on PATH and is not there.
pub fn missing_program(command: &str) -> Option<String> {
    let program = shlex::split(command)?.into_iter().next()?;
    (!program.contains('/') && on_path(&program).is_none()).then_some(program)
}

/// Whether a word that names no program is one of the shell's own, such as `cd`.
pub fn knows(session: &Session, word: &str) -> Result<bool> {
    let mut words = session.shell_words(r#"command -v -- "$0""#);
    words.push(word.into());
    Ok(Job::new(&words, DEFAULT_LIMIT).run()?.problem.is_none())
}

/// How long the shell takes to do nothing.
pub fn start_ns(session: &Session) -> Result<i64> {
    let run = |_| {
        Ok(Job::new(&session.shell_words(""), DEFAULT_LIMIT)
            .run()?
            .wall_ns)
    };
    Ok(median((0..9).map(run).collect::<Result<Vec<_>>>()?))
}

#[cfg(test)]
mod tests {
    use super::has_syntax;

    #[test]
    fn only_what_a_shell_would_act_on_is_syntax() {
        for plain in [
            "gzip -9 --suffix=.z a.txt",
            "grep 'a|b*' \"two words; (more)\"",
            "awk '{ print \"$1\" }'",
            "echo \"it's\"",
        ] {
            assert!(!has_syntax(plain), "{plain}");
        }
        for shell in [
            "true&&sleep 1",
            "wc<file",
            "ls *.rs",
            "ls ~",
            "LC_ALL=C sort",
            "echo \"$HOME\"",
            "echo \"it's\" | wc",
            "true\nfalse",
            "! false",
            "true # note",
        ] {
            assert!(has_syntax(shell), "{shell}");
        }
    }
}
