"""Common names in several scripts. They are combined at random, and stand for nobody."""

from random import Random
from typing import NamedTuple


class Tradition(NamedTuple):
    ethnicity: str
    women: str
    men: str
    families: str  # Empty where a single name is usual.


TRADITIONS = {
    "british": Tradition(
        "white",
        "Margaret Susan Helen Judith Alison Ruth Fiona Carol Janet Eleanor Bridget Siobhán Frances Hazel",
        "David Peter Alan Graham Stephen Colin Martin Hugh Trevor Owen Neil Dermot Philip Gordon",
        "Ashworth Barlow Cartwright Dunmore Ellery Fairclough Garside Holloway Ingram Jessop Kershaw Lomax "
        "Marsden Naylor O'Rourke Pemberton Quayle Radcliffe Sutcliffe Thackeray Underhill Varley Whitlock "
        "Yardley Blackwood Cresswell Denholm Farrow Greenhalgh Hartley-Cole Kendrick MacAllister Penrose",
    ),
    "continental": Tradition(
        "white",
        "Zoë Hélène Małgorzata Åsa Ingrid Françoise Brigitte Chiara Ayşe Renée Marit Jitka",
        "Jürgen François Łukasz Søren Björn Matteo Tomáš Gérard İsmail Anders Rémi Pieter",
        "Brändli Lefèvre Wójcik Sørensen Lindqvist Müller Dvořák Moretti Yılmaz Vermeulen Großmann Nyström "
        "Chevalier Kowalczyk Håkansson Novotný Bianchi Çelik Janssens Schäfer Rousseau Halvorsen",
    ),
    "iberian": Tradition(
        "hispanic",
        "María Inés Lucía Conceição Pilar Rocío Beatriz Ximena",
        "José Andrés João Ramón Iñaki Héctor Tomás Joaquín",
        "Núñez Peña Gonçalves Ibáñez Araújo Domínguez Quintero Vázquez Magalhães Salcedo Montoya Echeverría",
    ),
    "west_african": Tradition(
        "black",
        "Ngozi Abena Folasade Amara Efua Aminata",
        "Chinedu Kwame Babatunde Kofi Emeka Ousmane",
        "Okafor Mensah Adeyemi Boateng Diallo Nwosu Owusu Balogun Sesay Traoré",
    ),
    "south_asian": Tradition(
        "asian",
        "Priya Lakshmi Anjali Farida Meena Sunita Kavitha Nasreen Deepa Harpreet",
        "Rajesh Arun Imran Suresh Vikram Anand Gurdeep Mohan Prakash Faisal",
        "Nair Sharma Iyer Chaudhry Reddy Banerjee Kulkarni Menon Pillai Sandhu Deshpande Qureshi Rao Joshi",
    ),
    "devanagari": Tradition(
        "asian", "सुनीता कविता रेखा अनीता गीता", "रमेश सुरेश अनिल विजय मनोज", "शर्मा वर्मा गुप्ता पाटिल जोशी यादव"
    ),
    "single_name": Tradition(
        "asian", "Sulastri Wahyuni Kartini Selvi", "Sutrisno Bambang Murugan Slamet", ""
    ),
    "chinese": Tradition(
        "asian", "秀英 桂兰 丽华 玉梅 淑珍", "建国 志强 文杰 永康 德明", "王 李 张 陈 林 黄 周"
    ),
    "arabic": Tradition(
        "other", "فاطمة مريم ليلى سعاد", "يوسف خالد سمير عمر", "حداد منصور الخطيب صالح النجار"
    ),
    "cyrillic": Tradition(
        "white", "Олена Ірина Наталія Оксана", "Андрій Сергій Микола Тарас", "Коваленко Бондар Мельник Ткачук"
    ),
}


def draw_name(random: Random, tradition: Tradition, is_male: bool) -> tuple[str, str]:
    """Given name and family name."""
    given = random.choice((tradition.men if is_male else tradition.women).split())
    return given, random.choice(tradition.families.split() or [""])
