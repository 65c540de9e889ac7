#include "config/settle/qdisc_rules.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <string_view>

#include "config/frames.hpp"

namespace nicsim {
namespace {

using Warnings = std::vector<std::string>;
using Classes = std::span<const HtbClassConfig>;

std::string name_of(QdiscKind kind) {
  static constexpr std::array kNames{"noqueue", "pfifo", "pfifo_fast", "mq",      "fq_codel",
                                     "fq",      "tbf",   "htb",        "a policy"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void no_effect(const Section& section, std::initializer_list<std::string_view> keys,
               const std::string& why, Warnings& warnings) {
  for (const std::string_view key : keys) {
    if (section.sets(key)) {
      warnings.push_back(section.prefix + std::string(key) + " has no effect: " + why);
    }
  }
}

void warn_of_other_kinds(const QdiscConfig& qdisc, Warnings& warnings) {
  const auto only_for = [&](std::initializer_list<QdiscKind> kinds,
                            std::initializer_list<std::string_view> keys) {
    if (std::ranges::count(kinds, qdisc.kind) > 0) return;
    std::string owners;
    for (const QdiscKind kind : kinds) owners += (owners.empty() ? "" : ", ") + name_of(kind);
    no_effect(qdisc, keys, "the qdisc is " + name_of(qdisc.kind) + ", and it applies to " + owners,
              warnings);
  };
  using enum QdiscKind;
  only_for({pfifo, pfifo_fast, mq, fq_codel, fq, tbf, htb}, {"limit"});
  if (qdisc.kind != policy) {
    only_for({pfifo, pfifo_fast, mq, fq_codel, fq, tbf, htb}, {"mq"});
    only_for({pfifo, pfifo_fast, mq, fq_codel}, {"bypass"});
  }
  only_for({fq_codel, fq, htb}, {"quantum"});
  only_for({tbf, htb}, {"rate", "burst"});
  only_for({tbf}, {"latency"});
  only_for({htb}, {"ceil", "r2q"});
  only_for({fq_codel},
           {"target", "interval", "flows", "memory_limit", "drop_batch", "ecn", "ce_threshold"});
  only_for({fq}, {"flow_limit", "initial_quantum", "maxrate", "refill_delay", "timer_slack"});
}

/// Both keys set tbf's limit, so the later layer wins.
void choose_limit_or_latency(QdiscConfig& tbf) {
  const bool has_limit = tbf.limit >= 0;
  const bool has_latency = tbf.latency >= 0s;
  if (!has_limit && !has_latency) {
    tbf.refuse("limit", "tbf needs a limit in bytes, or " + tbf.prefix + "latency");
  }
  if (!has_limit || !has_latency) return;
  const int limit_layer = tbf.given["limit"].layer;
  const int latency_layer = tbf.given["latency"].layer;
  if (limit_layer == latency_layer) tbf.refuse("latency", "tbf takes limit or latency, not both");
  if (latency_layer > limit_layer) tbf.limit = kAutoCount;
}

void settle_tbf(HostConfig& host, Warnings& warnings) {
  QdiscConfig& tbf = host.qdisc;
  if (tbf.rate.bits_per_s <= 0) tbf.refuse("rate", "tbf needs a rate, such as \"100Mbit/s\"");
  if (tbf.burst < 0) tbf.refuse("burst", "tbf needs a burst in bytes, of at least one frame");
  choose_limit_or_latency(tbf);

  const int frame = std::ranges::max(host.nics, {}, &NicConfig::mtu).mtu + kEthernetHeader;
  const auto warn_if_small = [&](const char* key, std::int64_t bytes) {
    if (bytes < 0 || bytes >= frame) return;
    warnings.push_back(tbf.prefix + key + " is " + std::to_string(bytes) +
                       " bytes, less than a full frame of " + std::to_string(frame) +
                       ": tbf drops every packet that is larger");
  };
  warn_if_small("burst", tbf.burst);
  warn_if_small("limit", tbf.limit);
}

/// Negative if there is none.
int index_of(Classes classes, const std::string& name) {
  const auto found = std::ranges::find(classes, name, &HtbClassConfig::name);
  return found == classes.end() ? -1 : static_cast<int>(found - classes.begin());
}

int find_class(Classes classes, const std::string& name, const Section& asker, const char* key) {
  if (const int index = index_of(classes, name); index >= 0) return index;
  std::string names;
  for (const HtbClassConfig& c : classes) names += (names.empty() ? "" : ", ") + c.name;
  asker.refuse(key, "no htb_class is named \"" + name + "\"" +
                        (names.empty() ? "" : "; the classes are " + names));
}

bool is_inner(Classes classes, int index) {
  return std::ranges::count(classes, index, &HtbClassConfig::parent_index) > 0;
}

void check_ancestors(Classes classes, const HtbClassConfig& c) {
  std::vector<int> ancestors;
  for (int at = c.parent_index; at >= 0; at = classes[at].parent_index) {
    if (std::ranges::count(ancestors, at) > 0) {
      classes[at].refuse("parent", "\"" + classes[at].name + "\" would be its own ancestor");
    }
    ancestors.push_back(at);
  }
  if (ancestors.size() >= kHtbLevels) {
    c.refuse("parent", "htb allows a tree at most " + std::to_string(kHtbLevels) + " classes deep");
  }
}

void settle_classes(std::vector<HtbClassConfig>& classes, Warnings& warnings) {
  for (HtbClassConfig& c : classes) {
    if (c.rate.bits_per_s <= 0) c.refuse("rate", "a class needs a rate, such as \"100Mbit/s\"");
    c.parent_index = c.parent.empty() ? -1 : find_class(classes, c.parent, c, "parent");
  }
  for (int index = 0; const HtbClassConfig& c : classes) {
    check_ancestors(classes, c);
    if (is_inner(classes, index++)) {
      no_effect(c, {"prio", "quantum", "limit"}, "it applies to classes without children",
                warnings);
    }
    if (c.parent_index < 0 && c.ceil.bits_per_s > c.rate.bits_per_s) {
      no_effect(c, {"ceil"}, "a class without a parent cannot borrow", warnings);
    }
  }
}

void settle_htb(HostConfig& host, Warnings& warnings) {
  const QdiscConfig& htb = host.qdisc;
  if (!host.htb_classes.empty()) {
    no_effect(htb, {"rate", "ceil", "burst"}, "each [[htb_class]] has its own", warnings);
    settle_classes(host.htb_classes, warnings);
    return;
  }
  if (htb.rate.bits_per_s <= 0) {
    htb.refuse("rate", "htb needs a rate, such as \"100Mbit/s\", or an [[htb_class]]");
  }
  if (htb.ceil.bits_per_s > htb.rate.bits_per_s) {
    no_effect(htb, {"ceil"}, "a lone class has no parent to borrow from", warnings);
  }
  no_effect(htb, {"quantum", "r2q"}, "a lone class has no other to take turns with", warnings);
}

void classify(TrafficConfig& stream, Classes classes, Warnings& warnings) {
  const int index = stream.htb_class.empty()
                        ? index_of(classes, stream.name)
                        : find_class(classes, stream.htb_class, stream, "htb_class");
  if (index >= 0 && is_inner(classes, index)) {
    stream.refuse("htb_class", "\"" + classes[index].name +
                                   "\" has children, and only a class without any holds packets");
  }
  stream.htb_class_index = index;
  const bool transmitted =
      stream.host_sends || stream.replied || stream.action == Action::ip_forward;
  if (index < 0 && !classes.empty() && transmitted) {
    warnings.push_back(stream.prefix + "htb_class is not set and no class is named \"" +
                       stream.name + "\", so htb does not shape this stream");
  }
}

}  // namespace

void settle_qdisc(HostConfig& host, std::vector<TrafficConfig>& traffic, Warnings& warnings) {
  const QdiscKind kind = host.qdisc.kind;
  warn_of_other_kinds(host.qdisc, warnings);
  if (kind == QdiscKind::tbf) settle_tbf(host, warnings);
  if (kind == QdiscKind::htb) {
    settle_htb(host, warnings);
    for (TrafficConfig& stream : traffic) classify(stream, host.htb_classes, warnings);
    return;
  }
  const std::string why = "the qdisc is " + name_of(kind) + ", and classes belong to htb";
  for (const HtbClassConfig& c : host.htb_classes) no_effect(c, {"rate"}, why, warnings);
  for (const TrafficConfig& stream : traffic) no_effect(stream, {"htb_class"}, why, warnings);
}

}  // namespace nicsim
