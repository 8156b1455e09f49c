"""What the commands that write an HTML page share.

`writer` makes one self-contained file of a template, scripts and data. `source` finds the text that
a module carries, and `source_table` hands it to the source pane. In `assets/`:

    frame.html   the document, which a page's template extends
    panes.html   macros for the source pane and the list of keys
    theme.css    colours, panes, tabs and rows
    dom.js       the page's data, making elements, and scrolling
    keys.js      the keyboard
    address.js   the state in the address, for reloading, linking and Back
    source.js    the source pane
"""
