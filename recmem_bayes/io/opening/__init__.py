"""The first step of reading: files of any format become one `Table` of text, with no meaning yet."""
