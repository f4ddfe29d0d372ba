//! `forecast`: how a proposal is to move the board, committed before the lab runs its mechanism,
//! and reconciled by its flip.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::adr::Adr;
use super::{Exit, say};
use crate::project::board::{Reading, Suite};
use crate::project::engine::{self, Engine};
use crate::project::registry::{self, GateKind};
use crate::project::{Project, TomlFile};
use crate::record::{Columns, Settings, distinct, write_whole};
use crate::report::figures::{count, plural};
use crate::report::table::{Table, row};
use crate::words::unknown;

const KEYS: [&str; 6] = [
    "pass",
    "fail",
    "unsupported",
    "gated",
    "unimplemented",
    "scripts",
];

/// What a forecast says of itself if it only copies what a run showed.
const FROM_A_TRIAL: &str = "Drafted from a trial";

#[derive(Deserialize)]
struct Forecast {
    #[serde(flatten)]
    moves: Columns,
    /// The proposal's own scripts.
    #[serde(default)]
    scripts: Vec<String>,
}

/// The path of a proposal's forecast.
pub fn path(project: &Project, gate: &str) -> PathBuf {
    project
        .root
        .join(&project.config.folders.forecasts)
        .join(format!("{gate}.toml"))
}

/// The board with a proposal off and on, every other gate at its default.
struct Movement {
    before: Reading,
    after: Reading,
}

impl Movement {
    fn measure(project: &Project, gate: &str) -> Result<Self> {
        let suite = Suite::require(project)?.for_proposal(gate)?;
        let [off, on] =
            ["off", "on"].map(|value| Settings::from([(gate.to_owned(), value.to_owned())]));
        let [before, after] = suite
            .read(&Engine::find(project)?, &[&off, &on])?
            .try_into()
            .expect("one for each");
        Ok(Self { before, after })
    }

    fn moves(&self) -> Columns {
        self.after.totals.since(self.before.totals)
    }

    fn moved_scripts(&self) -> impl Iterator<Item = &String> {
        self.after
            .scripts
            .iter()
            .filter(|&(name, after)| self.before.scripts.get(name) != Some(after))
            .map(|script| script.0)
    }

    /// Those of `scripts` that are missing or not green. What is still gated awaits another proposal.
    fn red<'a>(&self, scripts: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
        let is_green = |name: &&String| {
            self.after
                .scripts
                .get(*name)
                .is_some_and(|each| each.fail + each.unsupported + each.unimplemented == 0)
        };
        distinct(scripts.filter(|name| !is_green(name)).map(String::as_str))
    }
}

/// Drafts a forecast from the board with the proposal off: what its scripts have gated will pass.
pub fn run(project: &Project, name: &str, scripts: &[String]) -> Result<Exit> {
    project.require_checkout("`forecast`")?;
    let gates = engine::gates(project)?;
    let gate = registry::find(&gates, name)?;
    ensure!(
        gate.kind == GateKind::Proposal,
        "{name} is a {} gate, which must not move the board; `new {name}` writes its plan",
        gate.kind
    );
    ensure!(gate.default == "off", "{name} is on already");

    let off = Settings::from([(name.to_owned(), "off".to_owned())]);
    let suite = Suite::require(project)?.for_proposal(name)?;
    let board = suite
        .read(&Engine::find(project)?, &[&off])?
        .remove(0)
        .scripts;
    let gated = || {
        board
            .iter()
            .filter(|script| script.1.gated > 0)
            .map(|script| script.0)
    };
    let own = [
        scripts.iter().collect(),
        gated().filter(|script| script.contains(name)).collect(),
        gated().collect(),
    ];
    let own: Vec<&String> = own
        .into_iter()
        .find(|list: &Vec<_>| !list.is_empty())
        .unwrap_or_default();
    let mut moves = Columns::default();
    for script in distinct(&own) {
        let found = board
            .get(*script)
            .ok_or_else(|| unknown("script", script, gated()))?;
        (moves.pass, moves.gated) = (moves.pass + found.gated, moves.gated - found.gated);
    }

    let columns = (moves
        .named()
        .map(|(column, by)| format!("{column} = {by}\n")))
    .concat();
    let scripts: String = (own.iter())
        .map(|script| format!("    {},\n", toml::Value::from(script.as_str())))
        .collect();
    let path = path(project, name);
    write_whole(
        &path,
        format!(
            "# How making {name} a default is to move the board. Counted with the gate off: all that these\n# scripts have gated is to pass. Take out what awaits another proposal.\n{columns}\n# Its own scripts, which must be green.\nscripts = [\n{scripts}]\n"
        ),
    )?;
    say(format!(
        "{columns}\nWrote {}. Review it, and commit it before you run anything with {name} on. Then `flip {name}` holds the board against it.",
        project.relative(&path)
    ))
}

/// Holds the board against the committed forecast, and returns the ADR of the flip.
pub fn reconcile(project: &Project, name: &str, title: &str) -> Result<Adr> {
    let path = path(project, name);
    let shown = project.relative(&path);
    ensure!(
        path.is_file(),
        "a proposal needs a forecast; `forecast {name}` drafts {shown}"
    );
    ensure!(
        project.is_committed(&path),
        "a forecast is committed before its flip; commit {shown}"
    );
    let file = TomlFile::read(&path)?;
    ensure!(
        !file.text.contains(FROM_A_TRIAL),
        "{shown} was drafted from a trial, so it predicts nothing; `forecast {name}` drafts one without running {name}"
    );
    let forecast: Forecast = file.parse_keys(&KEYS)?;
    let sum: i128 = forecast
        .moves
        .named()
        .iter()
        .map(|column| i128::from(column.1))
        .sum();
    ensure!(
        sum == 0,
        "the changes in {shown} sum to {sum}, but no gate changes how many assertions there are"
    );

    let movement = Movement::measure(project, name)?;
    let columns = [
        movement.before.totals,
        forecast.moves,
        movement.moves(),
        movement.after.totals,
    ]
    .map(Columns::named);
    let rows = (0..columns[0].len()).map(|index| {
        let [before, foreseen, moved, after] = columns.map(|column| column[index].1);
        row![
            columns[0][index].0,
            count(before),
            format!("{foreseen:+}"),
            format!("{moved:+}"),
            count(after)
        ]
    });
    let table = Table::new(
        "",
        &["Column", "Before", "Forecast", "Change", "After"],
        rows,
    );
    ensure!(
        movement.moves() == forecast.moves,
        "the board does not move as {shown} says:\n{}",
        table.aligned()
    );
    let red = movement.red(forecast.scripts.iter().chain(movement.moved_scripts()));
    ensure!(
        red.is_empty(),
        "these scripts of {name} are missing or not green: {}",
        red.join(", ")
    );
    ensure!(
        movement.moves().pass > 0,
        "{name} makes no more assertions pass; it may need another proposal first"
    );

    let literal = format!(":(literal){shown}");
    let versions = project
        .git(["log", "--format=%h", "--", &literal])?
        .lines()
        .count();
    let standing = match versions {
        1 => format!("The board moves as [the forecast](../../{shown}) says."),
        _ => format!(
            "[The forecast](../../{shown}) was revised {} after it was first committed, so its agreement with the board is no evidence.",
            plural(versions.saturating_sub(1), "time")
        ),
    };
    let evidence = format!(
        "{standing} In the {} that the proposal moves, nothing fails, is unsupported or is unimplemented.\n\n{}",
        plural(movement.moved_scripts().count(), "script"),
        table.markdown()
    );
    let decision =
        format!("{title}. With `{name}=off`, the program refuses a module that needs it.");
    let question = format!("Should a module that uses the {name} proposal run by default?");
    Adr::new(
        project,
        name,
        title,
        &[
            ("Question", question),
            ("Evidence", evidence),
            ("Decision", decision),
        ],
    )
}
