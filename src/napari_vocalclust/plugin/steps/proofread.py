"""The order in which proofreading goes quickest, with how far each part has come."""

from napari_vocalclust.plugin.steps.base import Step
from napari_vocalclust.wording import counted


class ProofreadStep(Step):
    def build(self) -> None:
        self.add_text("To correct anything: lasso or click it, then press the key of its cluster in the table.")
        self.add_text("1. Merge clusters that are one type.")
        self.add(self.actions.grid(1, "tours.review_merges"))
        self.outliers = self.add_text()
        self.add(self.actions.grid(2, "tours.next_outlier", "labels.accept_suggestion"))
        self.add_button("Rank outliers again", self.bench.shelf.rank_outliers, "After the clusters have changed much")
        self.add_text("3. Look through each cluster, the oddest first.")
        self.add(self.actions.grid(1, "clusters.proofread"))
        self.add(self.actions.grid(2, "clusters.previous", "clusters.next"))
        self.add_text("4. Read along: a wrong label stands out in a bout.")
        self.add(self.actions.grid(2, "tours.previous_segment", "tours.next_segment"))
        self.bench.shelf.marked.connect(self.refresh)

    def refresh(self) -> None:
        shelf = self.bench.shelf
        left = "" if shelf.outliers is None else f" {counted(len(shelf.suggestions), 'outlier')} left."
        self.outliers.setText(f"2. Decide on the outliers.{left}")
