//! From commands and their parameters to arms and cells.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::parameters::{Parameter, combinations, factorial, label};
use super::question::{Commands, Shell};
use super::redact::without_paths;
use super::{Comparison, letter, shell};
use crate::measure::process::Output;
use crate::measure::script::{Bindings, Ignored, Lines, Script, Session, WORK_NAME, substituted};
use crate::measure::{Launch, Task, WORK, roughly};
use crate::project::{Project, hash_file, on_path};
use crate::record::{Arm, Cell, DecideOn, Terms, distinct};

/// The workload of commands that share no parameter.
pub const WORKLOAD: &str = "command";

/// The `index`th of `count` items' share of an option that is given once or once for each.
fn share(given: &[String], index: usize) -> Option<String> {
    given.get(if given.len() == 1 { 0 } else { index }).cloned()
}

fn lines(asked: &Commands) -> Result<Vec<Lines>> {
    let commands: Vec<&String> = asked.reference.iter().chain(&asked.commands).collect();
    ensure!(!commands.is_empty(), "there is no command to time");
    for (flag, given) in [("prepare", &asked.prepare), ("conclude", &asked.conclude)] {
        ensure!(
            given.len() <= 1 || given.len() == commands.len(),
            "{flag} is given {} times; give it once, or once for each of the {} commands",
            given.len(),
            commands.len()
        );
    }
    let lines = |(index, command): (usize, &String)| {
        ensure!(!command.trim().is_empty(), "a command is empty");
        Ok(Lines {
            command: command.clone(),
            prepare: share(&asked.prepare, index),
            conclude: share(&asked.conclude, index),
            setup: asked.setup.clone(),
            cleanup: asked.cleanup.clone(),
            input: asked.input.clone().filter(|input| input != "null"),
        })
    };
    commands.into_iter().enumerate().map(lines).collect()
}

/// Each arm's name, and its script but for the session.
fn arms(
    asked: &Commands,
    lines: &[Lines],
    own: &[Parameter],
    factors: &[Parameter],
) -> Result<Vec<(String, Script)>> {
    let mut arms = Vec::new();
    for (index, lines) in lines.iter().enumerate() {
        let all = match factors {
            [] => combinations(own.iter().filter(|each| lines.mention(&each.name)))?,
            _ => factorial(factors)?,
        };
        arms.extend(all.into_iter().map(|bindings| (index, bindings)));
    }
    let skipped = usize::from(asked.reference.is_some());
    // As in hyperfine, there may be a name for each combination, not only for each command.
    let by_arm = asked.names.len() > asked.commands.len();
    ensure!(
        asked.names.len() + skipped <= arms.len(),
        "there are more names than commands"
    );
    let named = |(place, (index, bindings)): (usize, (usize, Bindings))| {
        let given = match (if by_arm { place } else { index }).checked_sub(skipped) {
            Some(index) => asked.names.get(index),
            None => asked.reference_name.as_ref(),
        };
        let name = match given {
            Some(name) if by_arm || bindings.is_empty() || name.contains('{') => {
                substituted(name, &bindings)
            }
            Some(name) => format!("{name} ({})", label(&bindings)),
            None if bindings.is_empty() => letter(index),
            None if lines.len() == 1 => without_paths(&label(&bindings)),
            None => format!("{} ({})", letter(index), without_paths(&label(&bindings))),
        };
        ensure!(!name.trim().is_empty(), "a name is empty");
        let script = Script {
            lines: lines[index].clone(),
            bindings,
            is_named: given.is_some(),
            session: Rc::default(),
        };
        Ok((name, script))
    };
    arms.into_iter().enumerate().map(named).collect()
}

fn tasks(workloads: &[(String, Bindings)], sizes: &[i64]) -> Vec<Task> {
    let mut tasks = Vec::new();
    for (workload, _) in workloads {
        let cell = Cell {
            workload: workload.clone(),
            size: "as given".into(),
            ..Cell::default()
        };
        let task = Task {
            cell,
            is_bounded: true,
            ..Task::default()
        };
        tasks.extend(
            sizes
                .iter()
                .map(|&size| task.at_size(size.to_string(), size)),
        );
        tasks.extend(sizes.is_empty().then_some(task));
    }
    tasks
}

fn check_parameters(lines: &[Lines], parameters: &[Parameter], sizes: &[i64]) -> Result<()> {
    let used = |name: &str| lines.iter().any(|lines| lines.mention(name));
    for Parameter { name, .. } in parameters {
        ensure!(
            used(name),
            "no command has {{{name}}}, so its values would change nothing"
        );
    }
    let listed = parameters.iter().any(|each| each.name == WORK_NAME);
    match sizes {
        [] => ensure!(
            listed || !used(WORK_NAME),
            "a command has {WORK}, so give its sizes with --work"
        ),
        _ => {
            ensure!(
                !listed,
                "{WORK} is the work size, so no parameter may have its name"
            );
            ensure!(
                used(WORK_NAME),
                "--work needs {WORK} in a command, to stand for the size"
            );
        }
    }
    Ok(())
}

/// Settles whether the shell runs the commands. If it runs one it runs all, so each pays for it.
fn choose_shell(asked: &Commands, session: &mut Session, commands: &[String]) -> Result<()> {
    let choice = asked.shell()?;
    if let Shell::Always(shell) = choice {
        (session.shell, session.through_shell) = (shell, true);
        return Ok(());
    }
    let (syntax, plain): (Vec<_>, Vec<_>) =
        commands.iter().partition(|each| shell::has_syntax(each));
    if matches!(choice, Shell::Never) {
        return Ok(());
    }
    session.through_shell = !syntax.is_empty();
    for word in plain
        .into_iter()
        .filter_map(|command| shell::missing_program(command))
    {
        if shell::knows(session, &word)? {
            session.through_shell = true;
        } else {
            // A setup may be what installs it.
            ensure!(
                asked.setup.is_some(),
                "there is no program `{word}` on PATH"
            );
        }
    }
    Ok(())
}

/// The hash of the file that a command starts with, if it does.
pub fn program_hash(command: &str) -> Option<String> {
    let first = shlex::split(command)?.into_iter().next()?;
    let path = match first.contains('/') {
        true => PathBuf::from(first),
        false => on_path(&first)?,
    };
    hash_file(&path).ok()
}

/// The comparison of some commands.
pub fn comparison(project: &Project, asked: &Commands) -> Result<Comparison> {
    let (lines, sizes) = (lines(asked)?, asked.sizes()?);
    let (parameters, factors) = (asked.parameters()?, asked.factors()?);
    check_parameters(&lines, &[&parameters[..], &factors].concat(), &sizes)?;
    ensure!(
        factors.is_empty() || lines.len() == 1,
        "factors make the arms, so they take one command"
    );
    let (shared, own): (Vec<_>, Vec<_>) = parameters.into_iter().partition(|each| {
        (lines.len() > 1 || !factors.is_empty())
            && lines.iter().all(|lines| lines.mention(&each.name))
    });
    let named = |bindings: Bindings| match bindings.is_empty() {
        true => (WORKLOAD.into(), bindings),
        false => (without_paths(&label(&bindings)), bindings),
    };
    let workloads: Vec<_> = combinations(&shared)?.into_iter().map(named).collect();
    ensure!(
        distinct(workloads.iter().map(|each| &each.0)).len() == workloads.len(),
        "two values of a parameter are paths that end alike, and a record keeps only the end; give them as relative paths"
    );
    let mut tasks = tasks(&workloads, &sizes);
    let arms = arms(asked, &lines, &own, &factors)?;
    let output = asked.output();
    (tasks.iter_mut()).for_each(|task| task.program.varies = output != Output::Kept);

    Comparison::check_size(arms.len(), tasks.len())?;
    ensure!(
        matches!(asked.phases.len(), 0 | 2 | 3)
            && distinct(&asked.phases).len() == asked.phases.len(),
        "phases takes two or three names: the preparation, perhaps a set-up, then the work"
    );
    let terms = Terms {
        question: match &arms[..] {
            [first, second] => format!("Is {} faster than {}?", second.0, first.0),
            _ => format!("Is another command faster than {}?", arms[0].0),
        },
        // Only one cell can stand for the largest size.
        decide_on: if workloads.len() == 1 {
            DecideOn::Last
        } else {
            DecideOn::All
        },
        // Different programs may well differ in this, and it was not asked about.
        memory_loss_ppm: None,
        ..Terms::with_phases(&asked.phases)
    };
    let mut comparison = Comparison::new(project, terms, tasks)?;
    if !factors.is_empty() {
        comparison.combine(factors.into_iter().map(|factor| factor.name).collect());
    }
    let mut session = Session {
        shell: vec!["sh".into()],
        output,
        ignored: asked.ignored()?,
        phases: asked.phases.clone(),
        workloads: workloads.into_iter().collect(),
        ..Session::default()
    };
    // A command that cannot run at a size of the search's choosing has to be able to say so.
    comparison.effort.search = !sizes.is_empty() && !matches!(session.ignored, Ignored::Everything);
    let mut commands = Vec::new();
    for (
        _,
        Script {
            lines,
            bindings: own,
            ..
        },
    ) in &arms
    {
        let bindings = comparison
            .tasks
            .iter()
            .map(|task| session.bindings(own, &task.cell));
        commands.extend(bindings.map(|bindings| substituted(&lines.command, &bindings)));
    }
    choose_shell(asked, &mut session, &commands)?;
    if session.through_shell {
        comparison.context.notes.push(format!(
            "every command ran in {}, whose start adds about {} to each time",
            without_paths(&session.shell.join(" ")),
            roughly(shell::start_ns(&session)?)
        ));
    }

    comparison.session = Rc::new(session);
    for (name, mut script) in arms {
        script.session = Rc::clone(&comparison.session);
        script.words(&comparison.tasks[0].cell)?;
        let command = without_paths(&substituted(&script.lines.command, &script.bindings));
        let arm = Arm {
            name,
            command,
            ..Arm::default()
        };
        comparison.arms.push((arm, Launch::Script(script.into())));
    }
    Ok(comparison)
}
