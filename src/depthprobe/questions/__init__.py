"""Question sets: built-in facts, the four benchmarks, and users' files.

A file becomes questions in three steps:

1. `files` reads any format into a `table.Table` of cells.
2. `roles` chooses the columns, and `ambiguity` refuses a file that could be meant in two ways.
3. `columns` makes a `question.Question` of each row, and says what it used.

`sources` finds a data set's rows, and stores them.
"""
