"""A lower triangular matrix that grows by rows."""

import numpy as np

_BAND = 50  # rows


class Triangle:
    """It is kept in bands of rows, each only as wide as its last. That saves nearly half of the memory and the work."""

    def __init__(self, room: int) -> None:
        self._bands = {start: np.zeros((_BAND, start + _BAND)) for start in range(0, room, _BAND)}
        self._size = 0

    def fill(self, matrix: np.ndarray) -> None:
        self._size = len(matrix)
        for start, band in self._filled():
            band[:] = matrix[start : start + len(band), : band.shape[1]]

    def set_row(self, row: np.ndarray) -> None:
        """The row that follows the last."""
        self._bands[self._size - self._size % _BAND][self._size % _BAND, : len(row)] = row
        self._size += 1

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Its product with each row of `vectors`."""
        products = np.empty_like(vectors)
        for start, band in self._filled():
            np.matmul(vectors[:, : band.shape[1]], band.T, out=products[:, start : band.shape[1]])
        return products

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        """Of its rows."""
        total = np.zeros(self._size)
        for start, band in self._filled():
            total[: band.shape[1]] += weights[start : band.shape[1]] @ band
        return total

    def _filled(self) -> list[tuple[int, np.ndarray]]:
        size = self._size
        return [(start, band[: size - start, :size]) for start, band in self._bands.items() if start < size]
