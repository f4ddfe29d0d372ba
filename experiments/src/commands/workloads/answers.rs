//! A workload's right answer, from programs other than the project's.

use anyhow::{Context, Result, bail};

use super::contender::{Answer, Contender};
use crate::measure::Task;
use crate::project::Project;
use crate::project::corpus::Workload;

/// The answer of the manifest's reference; without one, the answer that two peers agree on.
pub fn right(project: &Project, workload: &Workload, task: Task) -> Result<Answer> {
    let name = &workload.name;
    if let Some(reference) = &workload.manifest.reference {
        let ran = Contender::reference(project, name, reference).run(&task);
        let ran = ran.with_context(|| format!("the reference for {name} is not at hand"))?;
        return Ok(ran?.answer);
    }
    let mut answers = Vec::new();
    for peer in &project.config.peers.references {
        if let Ok(run) = Contender::named(project, peer)?.run(&task)? {
            if answers.contains(&run.answer) {
                return Ok(run.answer);
            }
            answers.push(run.answer);
        }
    }
    let size = &task.cell.size;
    bail!(
        "{name}'s manifest has no `reference` in lab.toml, and no two of the peers' `references` agree on its output for {size}"
    )
}
