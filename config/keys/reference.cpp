#include "config/keys/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>

namespace weft::keys {
namespace {

constexpr std::string_view generated_note =
    "Generated from weft's key tables. To change it, edit a table and run ./dev keys.";

/// A table, and the places in a file where it applies, such as "ports.NAME.qos".
struct Section {
  const Table* table;
  std::vector<std::string> paths;
};

void find_sections(const Shape& shape, const std::string& path, std::vector<Section>& sections) {
  const auto below = [&](const std::string& name) { return path.empty() ? name : path + "." + name; };
  for (const Shape& part : shape.parts) {
    find_sections(part, shape.kind == Shape::Kind::named ? below(shape.words) : path, sections);
  }
  if (shape.table == nullptr) return;
  auto section = std::ranges::find(sections, shape.table->title(), [](const Section& of) { return of.table->title(); });
  if (section == sections.end()) section = sections.insert(section, {shape.table, {}});
  if (section->table != shape.table) throw std::logic_error{"two tables have the title " + shape.table->title()};
  if (std::ranges::count(section->paths, path) == 0) section->paths.push_back(path);
  for (const Key& row : shape.table->rows()) find_sections(row.type.shape, below(row.name), sections);
}

/// The root and every table below it, each once.
std::vector<Section> sections_from(const Table& root) {
  std::vector<Section> sections;
  find_sections(Shape::map(root), "", sections);
  return sections;
}

/// The anchor that GitHub gives a table's heading. It also names the table's definition in a schema.
std::string anchor_of(const Table& table) {
  std::string anchor;
  for (const char letter : lower_case(table.title())) {
    if (letter == ' ') anchor += '-';
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_') anchor += letter;
  }
  return anchor;
}

Json schema_of(const Shape& shape) {
  Json schema = Json::object();
  switch (shape.kind) {
    case Shape::Kind::boolean: schema["type"] = "boolean"; break;
    case Shape::Kind::integer:
      schema["type"] = "integer";
      schema["minimum"] = shape.min;
      schema["maximum"] = shape.max;
      break;
    case Shape::Kind::scalar: schema["type"] = Json::array({"string", "number"}); break;
    case Shape::Kind::anything: break;
    case Shape::Kind::choice: schema["enum"] = shape.choices; break;
    case Shape::Kind::list:
      schema["anyOf"] =
          Json::array({schema_of(shape.parts[0]), {{"type", "array"}, {"items", schema_of(shape.parts[0])}}});
      break;
    case Shape::Kind::map: schema["$ref"] = "#/definitions/" + anchor_of(*shape.table); break;
    case Shape::Kind::named:
      schema["type"] = Json::array({"object", "null"});
      schema["additionalProperties"] = schema_of(shape.parts[0]);
      break;
    case Shape::Kind::either:
      for (const Shape& part : shape.parts) schema["anyOf"].push_back(schema_of(part));
      break;
  }
  return schema;
}

/// A row's default as a file would give it. It is empty if the row has none, or describes it in words.
std::string default_text(const Key& row) {
  if (!row.default_words.empty() || !row.if_missing.empty() || !row.type.show ||
      row.type.shape.kind == Shape::Kind::map) {
    return {};
  }
  if (row.type.spell) return row.type.spell(static_cast<const char*>(row.defaults) + row.offset);
  const Json value = row.default_value();
  if (value.empty()) return {};
  const auto text_of = [](const Json& item) { return item.is_string() ? item.get<std::string>() : json_text(item); };
  if (!value.is_array()) return text_of(value);
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(text_of(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Json definition_of(const Table& table) {
  Json definition = Json::object();
  definition["type"] = Json::array({"object", "null"});
  definition["additionalProperties"] = false;
  for (const Key& row : table.rows()) {
    Json property = Json::object();
    property["description"] = row.help;
    if (!default_text(row).empty()) property["default"] = row.default_value();
    property.update(schema_of(row.type.shape));
    definition["properties"][row.name] = std::move(property);
    if (!row.if_missing.empty()) definition["required"].push_back(row.name);
  }
  return definition;
}

/// Such as "a, b or c".
std::string alternatives(const std::vector<std::string>& words) {
  if (words.size() == 1) return words[0];
  return fmt::format("{} or {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

/// The page that each table is on, for the tables that are not on the page being written.
using OtherPages = std::map<const Table*, std::string>;

/// Adds each form that a value may take, in words.
void add_forms(const Shape& shape, const OtherPages& pages, std::vector<std::string>& forms);

std::string words_for(const Shape& shape, const OtherPages& pages) {
  std::vector<std::string> forms;
  add_forms(shape, pages, forms);
  return alternatives(forms);
}

void add_forms(const Shape& shape, const OtherPages& pages, std::vector<std::string>& forms) {
  constexpr std::int64_t practically_unbounded = std::int64_t{1} << 60;
  switch (shape.kind) {
    case Shape::Kind::boolean: forms.insert(forms.end(), {"`true`", "`false`"}); break;
    case Shape::Kind::integer:
      forms.push_back(shape.max >= practically_unbounded ? fmt::format("{} or more", shape.min)
                                                         : fmt::format("{} to {}", shape.min, shape.max));
      break;
    case Shape::Kind::anything:
    case Shape::Kind::scalar: forms.push_back(shape.words); break;
    case Shape::Kind::choice:
      for (const std::string& choice : shape.choices) forms.push_back("`" + choice + "`");
      break;
    case Shape::Kind::list: forms.push_back("list of: " + words_for(shape.parts[0], pages)); break;
    case Shape::Kind::map:
      forms.push_back(fmt::format("[{}]({}#{})", shape.table->title(),
                                  pages.contains(shape.table) ? pages.at(shape.table) : "", anchor_of(*shape.table)));
      break;
    case Shape::Kind::named:
      forms.push_back(fmt::format("`{}:` {}", shape.words, words_for(shape.parts[0], pages)));
      break;
    case Shape::Kind::either:
      for (const Shape& part : shape.parts) add_forms(part, pages, forms);
      break;
  }
}

std::string default_cell(const Key& row) {
  if (!row.if_missing.empty()) return "required";
  const std::string text = default_text(row);
  return text.empty() ? row.default_words : "`" + text + "`";
}

std::string markdown_of(const Section& section, const OtherPages& pages) {
  std::string text = "\n## " + section.table->title() + "\n";
  if (!section.paths[0].empty()) {
    const std::string& note = section.table->note();
    text += fmt::format("These keys go under `{}`.{}\n\n", fmt::join(section.paths, "`, `"),
                        note.empty() ? "" : " " + note);
  }
  text += "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
  for (const Key& row : section.table->rows()) {
    const std::string limit = row.max_items > 0 ? fmt::format(" (at most {})", row.max_items) : "";
    text += fmt::format("| `{}` | {}{} | {} | {} |\n", row.name, words_for(row.type.shape, pages), limit,
                        default_cell(row), row.help);
  }
  return text;
}

}  // namespace

std::string json_schema(const Table& root, const std::string& title) {
  Json schema = Json::object();
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["$comment"] = generated_note;
  schema["title"] = title;
  schema.update(definition_of(root));
  for (const Section& section : sections_from(root)) {
    if (section.table != &root) schema["definitions"][anchor_of(*section.table)] = definition_of(*section.table);
  }
  return json_text(schema, 2) + "\n";
}

std::string reference_page(const Page& page, const Page* earlier) {
  OtherPages other_pages;
  if (earlier != nullptr) {
    for (const Section& section : sections_from(*earlier->root)) other_pages[section.table] = earlier->file_name;
  }
  std::string text = fmt::format("# {}\n<!-- {} -->\n{}\n", page.title, generated_note, page.introduction);
  for (const Section& section : sections_from(*page.root)) {
    if (!other_pages.contains(section.table)) text += markdown_of(section, other_pages);
  }
  return text;
}

}  // namespace weft::keys
