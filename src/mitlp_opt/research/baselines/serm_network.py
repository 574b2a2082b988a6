"""SERM's network: its training and its predictions. Only this module imports torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.control import Control, spans
from mitlp_opt.research.baselines.serm_sequences import SLOTS, Sequences

_WIDTH = 50  # of each embedding and of the LSTM, as in the authors' code
_SEQUENCES_A_BATCH = 48
_FEWEST_UPDATES = 200  # a short log needs more passes
_RATE = 0.01
_USER_RATE = 0.5
_TORCH_THREADS = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """More threads would change the order of sums, and with it the answer for a seed."""
    with _TORCH_THREADS:
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)


class NextPlace:
    """Scores each cell as a linear function of the LSTM's state, plus the user's own term."""

    def __init__(self, sequences: Sequences, seed: int) -> None:
        self._sequences = sequences
        self._rng = np.random.default_rng(seed)
        cells = len(sequences.cell_xy)
        sizes = cells, SLOTS, int(sequences.category.max()) + 1
        self._embeddings = [self._drawn(size, _WIDTH) for size in sizes]
        # Made without storage, since its own initialisation would draw on torch's generator.
        self._lstm = nn.LSTM(3 * _WIDTH, _WIDTH, batch_first=True, device="meta")
        for name, parameter in list(self._lstm.named_parameters()):
            setattr(self._lstm, name, self._drawn(*parameter.shape))
        self._output, self._bias = self._drawn(cells, _WIDTH), self._drawn(cells)
        users = int(sequences.user.max()) + 1
        self._habits = nn.Parameter(torch.zeros(users, cells, dtype=torch.float32))

    def train(self, weight: Floats, epochs: int, control: Control) -> None:
        """`weight` says how much each check-in counts as something to predict."""
        data = self._sequences
        shared = [*self._embeddings, *self._lstm.parameters(), self._output, self._bias]
        optimisers = (
            torch.optim.Adam(shared, _RATE, fused=True),
            torch.optim.SGD([self._habits], _USER_RATE),
        )
        batches = spans(len(data.steps), _SEQUENCES_A_BATCH)
        epochs = max(epochs, -(-_FEWEST_UPDATES // len(batches)))
        scaled = torch.from_numpy((weight / weight[weight > 0].mean()).astype(np.float32))
        for epoch in range(epochs):
            control.report("training serm", epoch / epochs)
            for optimiser, rate in zip(optimisers, (_RATE, _USER_RATE), strict=True):
                optimiser.param_groups[0]["lr"] = rate * (1 - epoch / epochs)
            shuffled = self._rng.permutation(data.steps)
            for batch in batches:
                control.check()
                with torch.enable_grad():
                    following, scores = self._scores(shuffled[batch])
                    truth = torch.from_numpy(data.cell[following])
                    losses = nn.functional.cross_entropy(scores, truth, reduction="none")
                    # A sum, so that a user's term moves as far whoever else is in the batch.
                    torch.autograd.backward(losses @ scaled[torch.from_numpy(following)])
                for optimiser in optimisers:
                    optimiser.step()
                    optimiser.zero_grad()

    def predictions(self, control: Control) -> Iterator[tuple[Counts, Floats]]:
        """Batches of check-ins, each with its chance of every cell given those before it."""
        steps = self._sequences.steps
        for batch in spans(len(steps), _SEQUENCES_A_BATCH):
            control.check()
            with torch.no_grad():
                following, scores = self._scores(steps[batch])
                chances = scores.softmax(dim=1).double().numpy()
            yield following, chances

    def _scores(self, steps: Counts) -> tuple[Counts, torch.Tensor]:
        """Padding comes last in a row, so it never reaches a state that is used."""
        data, real = self._sequences, steps >= 0
        inputs = [
            nn.functional.embedding(torch.from_numpy(column[steps]), table)
            for column, table in zip(
                (data.cell, data.slot, data.category), self._embeddings, strict=True
            )
        ]
        states, _ = self._lstm(torch.cat(inputs, dim=2))
        users = torch.from_numpy(data.user[steps[:, 0]])
        habits = nn.functional.embedding(users, self._habits, sparse=True) + self._bias
        habits = habits.index_select(0, torch.from_numpy(np.nonzero(real)[0].copy()))
        return steps[real] + 1, torch.addmm(habits, states[torch.from_numpy(real)], self._output.T)

    def _drawn(self, *shape: int) -> nn.Parameter:
        values = self._rng.uniform(-1, 1, shape) / _WIDTH**0.5
        return nn.Parameter(torch.from_numpy(values.astype(np.float32)))
