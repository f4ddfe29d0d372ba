//! The format's constraints, which everything that reads an experiment relies on.

use anyhow::{Context, Result, ensure};

use super::{Basis, Board, Experiment, Kind, Rule, distinct};
use crate::rule::stats::{LOOKS, ONE, USUAL_LAST_LOOK};

/// The most points in all of a record's searches.
pub const MOST_POINTS: usize = 4096;

impl Experiment {
    /// Checks the format's constraints.
    pub fn validate(&self) -> Result<()> {
        let expected = match (self.kind, self.format) {
            (Kind::Peers, 2) if self.rule == Rule::Standings2 => self.rule,
            (Kind::Peers, _) => Rule::Standings1,
            (_, 1) => Rule::Verdict1,
            _ => Rule::Verdict2,
        };
        ensure!(
            self.rule == expected,
            "rule {} is not for {} records of format {}",
            self.rule,
            self.kind,
            self.format
        );
        self.validate_arms_and_cells()?;
        if self.rule == Rule::Standings2 {
            let ranking = self.ranking.as_ref().context("there is no ranking")?;
            ranking.validate(self)?;
        }
        self.validate_terms()?;
        self.validate_later_stages()?;
        ensure!(self.counts().all(|count| count >= 0), "a count is negative");
        Ok(())
    }

    fn validate_arms_and_cells(&self) -> Result<()> {
        let (arms, standings) = (self.arms.len(), self.kind == Kind::Peers);
        let least = if standings { 2 } else { 3 };
        ensure!(
            (least..=32).contains(&arms),
            "there are {arms} arms, and a record holds {least} to 32"
        );
        ensure!(
            distinct(self.arms.iter().map(|arm| &arm.name)).len() == arms,
            "two arms have the same name"
        );
        ensure!(
            (1..=256).contains(&self.cells.len()),
            "there are {} cells, and a record holds 1 to 256",
            self.cells.len()
        );
        if let Board::Checked { arms: tallies, .. } = &self.board {
            ensure!(
                tallies.len() == arms,
                "the board does not have one tally for each arm"
            );
        }
        for cell in self.cells.iter().chain(&self.held_out) {
            let only_peers = standings && cell.absent.iter().all(|arm| (1..arms).contains(arm));
            let one_ran = (1..arms).any(|arm| !cell.absent.contains(&arm));
            ensure!(
                cell.absent.is_empty() || (only_peers && one_ran),
                "an arm that must run {} is absent",
                cell.workload
            );
        }
        Ok(())
    }

    fn validate_terms(&self) -> Result<()> {
        let (plan, standings) = (&self.plan, self.kind == Kind::Peers);
        ensure!(plan.margin_ppm < ONE, "the margin is 100% or more");
        ensure!(
            LOOKS.contains(&plan.last_look)
                && (self.format > 1 || plan.last_look <= USUAL_LAST_LOOK),
            "last_look cannot be {}",
            plan.last_look
        );
        ensure!(
            LOOKS.contains(&plan.first_look) && plan.first_look <= plan.last_look,
            "first_look cannot be {}",
            plan.first_look
        );
        let pairs = plan.last_look.max(USUAL_LAST_LOOK)..=10_000;
        ensure!(
            self.decode_pairs == 0
                || (plan.phases && !standings && pairs.contains(&self.decode_pairs)),
            "decode_pairs cannot be {}",
            self.decode_pairs
        );
        let factors = plan.factors.len();
        ensure!(
            factors == 0 || (matches!(factors, 2 | 3) && self.arms.len() == 1 + (1 << factors)),
            "{factors} factors cannot have {} arms",
            self.arms.len()
        );
        ensure!(
            !standings || plan.metric == Basis::Time,
            "standings are by time"
        );
        let workloads = self.workloads();
        ensure!(
            (plan.niche.iter()).all(|name| workloads.contains(&name.as_str())),
            "the niche has a workload that no cell has"
        );
        Ok(())
    }

    fn validate_later_stages(&self) -> Result<()> {
        ensure!(
            self.kind != Kind::Peers
                || (self.checks.is_empty() && self.searches.is_empty() && self.held_out.is_empty()),
            "standings have only a main stage"
        );
        ensure!(self.checks.len() <= 64, "there are more than 64 checks");
        for check in &self.checks {
            let valid = self.challengers().contains(&check.arm) && check.cell.units.is_some();
            ensure!(valid, "a check has no challenger or no units");
        }
        ensure!(
            self.held_out.len() <= 256,
            "there are more than 256 held-out cells"
        );
        for cell in &self.held_out {
            ensure!(
                !self.has_tried(&cell.workload),
                "{} is held out, but an earlier try ran it",
                cell.workload
            );
        }
        let points = self.searches.iter().flat_map(|search| &search.points);
        ensure!(
            points.clone().count() <= MOST_POINTS,
            "the searches have more than {MOST_POINTS} points"
        );
        for point in points {
            ensure!(
                LOOKS.contains(&point.last_look)
                    && point.cell.is_none_or(|cell| cell < self.cells.len()),
                "a point's last_look or cell is out of range"
            );
        }
        for search in &self.searches {
            let points = search.points.iter().filter(|point| !point.control);
            ensure!(
                self.challengers().contains(&search.arm) && points.count() >= 2,
                "a search has no challenger, or fewer than two points"
            );
        }
        Ok(())
    }

    /// Every number that the format calls a count, and that its type allows to be negative.
    fn counts(&self) -> impl Iterator<Item = i64> {
        let plan = &self.plan;
        let mut counts = vec![plan.memory_loss_ppm, plan.p99_loss_ppm, plan.tail_loss_ppm];
        counts.extend([plan.margin_ppm, plan.worst_loss_ppm, plan.widen_ppm].map(Some));
        counts.extend(plan.slower_ppm.iter().copied().map(Some));
        let checked = self.checks.iter().map(|check| &check.cell);
        for cell in self.cells.iter().chain(&self.held_out).chain(checked) {
            counts.extend([cell.work, cell.units, cell.code_bytes]);
        }
        for search in &self.searches {
            counts.push(search.code_bytes);
            for point in &search.points {
                counts.extend([Some(point.units), point.work, point.fuel]);
            }
        }
        if let Board::Checked { arms: tallies, .. } = &self.board {
            let columns = tallies.iter().flat_map(|tally| tally.totals.named());
            counts.extend(columns.map(|column| Some(column.1)));
        }
        counts.into_iter().flatten()
    }
}
