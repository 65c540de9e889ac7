#include "qdisc/qdisc.hpp"

#include "qdisc/kinds.hpp"

namespace nicsim {

std::unique_ptr<Qdisc> make_qdisc(const QdiscConfig& config,
                                  std::span<const HtbClassConfig> htb_classes,
                                  const NicConfig& nic) {
  switch (config.kind) {
    case QdiscKind::noqueue:
    case QdiscKind::policy:
      break;
    case QdiscKind::pfifo:
      return make_pfifo(config, nic);
    case QdiscKind::pfifo_fast:
    case QdiscKind::mq:
      return make_pfifo_fast(config, nic);
    case QdiscKind::fq_codel:
      return make_fq_codel(config, nic);
    case QdiscKind::fq:
      return make_fq(config, nic);
    case QdiscKind::tbf:
      return make_tbf(config);
    case QdiscKind::htb:
      return make_htb(config, htb_classes, nic);
  }
  return nullptr;
}

}  // namespace nicsim
