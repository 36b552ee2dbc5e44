"""Question sets: built-in facts, the four benchmarks, and users' files.

A file becomes questions in three steps:

1. `files` reads any format into a `table.Table` of cells, within the `limits`. It calls on
   `encoding`, `delimited`, `json_rows`, `workbook`, `number_formats` and `in_memory`.
2. `roles` chooses the columns, and refuses a file that could be meant in two ways. `wording` finds
   the question, `gold` the answers in a cell, and `choices` the key to a multiple-choice question.
3. `columns` makes a `question.Question` of each row, and says what it used.

`sources` finds a data set's rows, and stores them.
"""
