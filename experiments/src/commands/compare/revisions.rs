//! Arms that are builds of commits.

use anyhow::{Result, ensure};

use super::{Comparison, letter};
use crate::measure::{Launch, Task};
use crate::project::Project;
use crate::project::revision::Revision;
use crate::record::{Arm, Settings};

/// Link order alone moves a time by this much, in ppm, and a twin cannot see it.
const LINK_ORDER: i64 = 16_000;

/// The commits that revisions name. `A..B` is A, then each commit on the way to B.
pub fn commits(project: &Project, revisions: &[String]) -> Result<Vec<String>> {
    let mut commits = Vec::new();
    for revision in revisions {
        let Some((from, to)) = revision.split_once("..") else {
            commits.push(project.commit_of(revision)?);
            continue;
        };
        let [from, to] = [from, to].map(|end| if end.is_empty() { "HEAD" } else { end });
        let (from, to) = (project.commit_of(from)?, project.commit_of(to)?);
        let range = format!("{from}..{to}");
        let between = project.git(["rev-list", "--first-parent", "--reverse", &range, "--"])?;
        commits.push(from);
        commits.extend(between.lines().map(String::from));
    }
    ensure!(
        commits.len() >= 2,
        "give --rev twice, the incumbent and then the challenger; or a range, A..B"
    );
    Ok(commits)
}

/// The comparison of builds, each at its own defaults but for the gates that are held.
pub fn comparison(
    project: &Project,
    revisions: &[Revision],
    hold: &Settings,
    tasks: Vec<Task>,
) -> Result<Comparison> {
    let mut comparison = Comparison::of_program(project, tasks)?;
    let short = |revision: &Revision| format!("{:.12}", revision.commit);
    let later = match &revisions[1..] {
        [one] => short(one),
        _ => "a later commit".into(),
    };
    comparison.terms.question = format!(
        "Is {} faster at {later} than at {}?",
        project.config.name,
        short(&revisions[0])
    );
    if revisions.iter().any(|each| each.hash != revisions[0].hash) {
        comparison.terms.widen_ppm = LINK_ORDER;
    }
    for (index, revision) in revisions.iter().enumerate() {
        let (name, invocation) = (letter(index), revision.with(hold));
        if index > 0 && revision.hash == revisions[0].hash {
            let note = format!("{name}'s program has the same bytes as A's");
            comparison.context.notes.push(note);
        }
        let context = &mut comparison.context;
        context.binaries.insert(name.clone(), revision.hash.clone());
        context
            .commits
            .insert(name.clone(), revision.commit.clone());
        let arm = Arm {
            name,
            command: format!("{}, built at {}", invocation.shown(), short(revision)),
            gates: hold.clone(),
        };
        comparison
            .arms
            .push((arm, Launch::Engine(invocation.into())));
    }
    Ok(comparison)
}
