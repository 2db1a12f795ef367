format: jb-book
root: index
parts:
  - caption: Start here
    chapters:
      - file: explore
      - file: 00-primer
  - caption: Attributes from images
    chapters:
      - file: 01-confound
      - file: 02-selection
      - file: 03-budget
      - file: 04-few-shot
      - file: 05-structure
      - file: 06-shift
      - file: 07-fruit
      - file: 08-inaturalist
      - file: 09-localization
  - caption: Texture
    chapters:
      - file: 10-texture
  - caption: Beyond the papers
    chapters:
      - file: 11-true-words
      - file: 12-your-images
      - file: 13-peers
      - file: 14-shortcuts
      - file: 15-models
  - caption: Use the book
    chapters:
      - file: running
      - file: teaching
  - caption: Reference
    chapters:
      - file: reference/api
      - file: reference/commands
      - file: reference/formats
      - file: reference/data
      - file: reference/speed
      - file: reference/extending
      - file: reference/glossary
      - file: reference/bibliography
